import {
  Box,
  Brain,
  Code,
  Database,
  Download,
  FileInput,
  FileOutput,
  type LucideIcon,
  Merge,
  MessageSquareText,
  MessagesSquare,
  Plug,
  RefreshCw,
  Repeat,
  Split,
  Upload,
  UserCheck,
  Workflow,
  Zap,
} from "lucide-react";
import type { NodeKind } from "../types";

// Only decoration: a type that is not listed gets a box.
const ICONS = new Map<string, LucideIcon>([
  ["Trigger", Zap],
  ["Prompt_Builder", MessagesSquare],
  ["LLM_Task", Brain],
  ["Router", Split],
  ["Join", Merge],
  ["Script_Node", Code],
  ["Log", MessageSquareText],
  ["Context_Set", Upload],
  ["Context_Get", Download],
  ["Memory_I/O", Database],
  ["SubGraph", Workflow],
  ["Map", Repeat],
  ["Approval", UserCheck],
  ["Asset_Reader", FileInput],
  ["Asset_Writer", FileOutput],
  ["Runtime_Reload", RefreshCw],
  ["Plugin", Plug],
]);

export function KindIcon({ kind }: { kind: NodeKind | undefined }) {
  const Icon = ICONS.get(kind?.type ?? "") ?? Box;
  return (
    <span className="kind-icon" data-group={kind?.group}>
      <Icon size={14} />
    </span>
  );
}
