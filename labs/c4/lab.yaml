id: c4
title: Tools and permissions
role: gatekeeper
xp: 180
minutes: 35
app: assembly.py:build
processes: true
scripted: true
pass_hash: 01c48c07dfd8cf2a21246f084adeafb9ddc497ffc504e40e8954c9f6fd047a2f
mutants:
  - name: a tool that never asks
    edits: [{file: assembly.py, old: FunctionTool(lab_ship), new: "FunctionTool(lab_ship, permission=ALLOW)"}]
    fails: [confirm]
    saying: must ask first
  - name: a denial that counts as consent
    patch: mutants.py:no_means_yes
    fails: [deny]
    saying: must never run
  - name: edits that are ignored
    patch: mutants.py:ignores_edits
    fails: [edit]
    saying: the parcels shipped
  - name: a read-only mode that writes
    patch: mutants.py:explores_freely
    fails: [modes]
    saying: in mode explore
  - name: an external tool that is not marked
    edits: [{file: assembly.py, old: is_external_tool = True, new: is_external_tool = False}]
    fails: [external]
    saying: awaiting_external_result
  - name: a workspace that forgets its MCP servers
    patch: mutants.py:forgets_servers
    fails: [mcp]
    saying: awaiting_permission
  - name: state that dies with its process
    patch: mutants.py:state_dies_with_process
    fails: [restart]
    saying: the new process's status
  - name: no tools of its own
    edits: [{file: assembly.py, old: "[FunctionTool(lab_ship), courier]", new: "[]"}]
    fails: [own_tools]
    saying: the assembly's own tools
