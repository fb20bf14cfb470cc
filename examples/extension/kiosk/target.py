"""`target: {pipeline: [...]}`: functions, each of which is given what the one before returned."""

from agenarc.cases import Action, StepResult, Target


class Pipeline(Target):
    pipeline: list[str]
    """Each is MODULE:FUNCTION."""

    @property
    def module(self) -> str:
        return self.pipeline[0].partition(":")[0]

    def load(self) -> None:
        self._stages = [self.scene.function(name) for name in self.pipeline]

    def perform(self, action: Action) -> StepResult:
        value = action.value
        try:
            for stage in self._stages:
                value = stage(value)
        except Exception as error:  # the agent's failure; any other would be the harness's
            return StepResult(error=repr(error))
        return self.answer(value)
