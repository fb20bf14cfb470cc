"""Faults in the engine. lab.yaml says which checks each one must turn red."""

import openai

from agenarc.lab.mutants import instead_of


@instead_of(openai.AsyncOpenAI, "_should_retry")
def gives_up_on_429(should_retry, client, response):
    return response.status_code != 429 and should_retry(client, response)
