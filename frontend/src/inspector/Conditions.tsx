/** The editor for a Router's branches. */

import { Plus, X } from "lucide-react";
import { removeBranch, renameBranch, setValue } from "../flow/edits";
import type { FlowNode } from "../flow/model";
import { asFields, asList, asString, type Fields, type Path } from "../json";
import { IconButton } from "../ui/IconButton";
import { Choice, Field, LOOSE, NameInput, TextInput } from "./inputs";

const FORMS = { compare: "If", and: "If all of", or: "If any of", not: "Unless" };
type Form = keyof typeof FORMS;

const WORDING = new Map<unknown, string>(
  Object.entries({
    eq: "is",
    ne: "is not",
    gt: "is more than",
    gte: "is at least",
    lt: "is less than",
    lte: "is at most",
    notContains: "lacks",
    in: "is in",
    notIn: "is not in",
    startsWith: "starts with",
    endsWith: "ends with",
    notExists: "does not exist",
    matchRegex: "matches pattern",
    notMatchRegex: "does not match",
  }),
);

const BLANK = { ref: "input", operator: "eq" };

const formOf = (condition: Fields): Form =>
  (["and", "or", "not"] as const).find((key) => condition[key] != null) ?? "compare";

function partsOf(condition: Fields): unknown[] {
  const form = formOf(condition);
  if (form === "and" || form === "or") return asList(condition[form]);
  const { ref, operator, value } = condition;
  return [form === "not" ? condition.not : { ref, operator, value }];
}

/** The same tests in another form. None is lost: where only one fits, they become one group. */
function reshaped(condition: Fields, form: Form): Fields {
  const { ref, operator, value, and, or, not, ...rest } = condition;
  const parts = partsOf(condition);
  if (form === "and" || form === "or") return { ...rest, [form]: parts };
  const one = parts.length > 1 ? { [formOf(condition)]: parts } : asFields(parts[0] ?? BLANK);
  return form === "not" ? { ...rest, not: one } : { ...rest, ...one };
}

interface Props {
  path: Path;
  condition: Fields;
  operators: unknown[];
  /** Null if it cannot be removed. By default, only it goes. */
  onRemove?: (() => void) | null;
}

function Comparison({ path, condition, operators }: Props) {
  const bind = (key: string) => ({
    value: condition[key],
    onChange: (value: unknown) => setValue([...path, key], value),
  });
  return (
    <div className="comparison">
      <TextInput label="What to test" placeholder="input" {...bind("ref")} />
      <Choice
        label="Operator"
        placeholder="is (default)"
        wording={WORDING}
        options={operators}
        {...bind("operator")}
      />
      {!/exists$/i.test(asString(condition.operator)) && (
        <TextInput
          label="Value"
          placeholder="text, a number or JSON"
          codec={LOOSE}
          {...bind("value")}
        />
      )}
    </div>
  );
}

function Condition({ path, condition, operators, onRemove }: Props) {
  const form = formOf(condition);
  const parts = partsOf(condition);
  return (
    <div className="condition">
      <div className="row">
        <select
          aria-label="Kind of condition"
          value={form}
          onChange={(event) => setValue(path, reshaped(condition, event.target.value as Form))}
        >
          {Object.entries(FORMS).map(([key, words]) => (
            <option key={key} value={key} disabled={key === "compare" && parts.length > 1}>
              {words}
            </option>
          ))}
        </select>
        {onRemove !== null && (
          <IconButton
            label="Remove the condition"
            icon={X}
            onClick={onRemove ?? (() => setValue(path, undefined))}
          />
        )}
      </div>
      {form === "compare" ? (
        <Comparison path={path} condition={condition} operators={operators} />
      ) : (
        parts.map((part, at) => (
          <Condition
            key={at}
            path={form === "not" ? [...path, form] : [...path, form, at]}
            condition={asFields(part)}
            operators={operators}
            onRemove={form === "not" ? null : undefined}
          />
        ))
      )}
      {(form === "and" || form === "or") && (
        <button
          type="button"
          className="link"
          onClick={() => setValue([...path, form], [...parts, BLANK])}
        >
          Add a test
        </button>
      )}
    </div>
  );
}

export function Conditions({ node, operators }: { node: FlowNode; operators: unknown[] }) {
  const config = asFields(node.fields.config);
  const conditions = asList(config.conditions).map(asFields);
  const path = ["nodes", node.index, "config"];
  const port = (label: string, where: Path, name: unknown) => (
    <NameInput
      label={label}
      placeholder="a port's name"
      value={asString(name)}
      onChange={(typed) => renameBranch(node, [...path, ...where], asString(name), typed)}
    />
  );
  const add = () => {
    let number = conditions.length + 1;
    while (conditions.some((each) => each.output === `branch_${number}`)) number++;
    setValue([...path, "conditions"], [...conditions, { ...BLANK, output: `branch_${number}` }]);
  };
  return (
    <>
      {conditions.map((condition, at) => (
        <div key={at} className="branch">
          <Condition
            path={[...path, "conditions", at]}
            condition={condition}
            operators={operators}
            onRemove={() =>
              removeBranch(node, [...path, "conditions", at], asString(condition.output))
            }
          />
          <div className="row">
            <span>send to</span>
            {port("Port", ["conditions", at, "output"], condition.output)}
          </div>
        </div>
      ))}
      <button type="button" onClick={add}>
        <Plus size={14} /> Add a branch
      </button>
      <Field label="If none holds, send to">
        {port("Default port", ["default"], config.default)}
      </Field>
    </>
  );
}
