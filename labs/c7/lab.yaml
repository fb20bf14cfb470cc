id: c7
title: Sandbox
role: warden
xp: 180
minutes: 35
app: assembly.py:build
needs: [bubblewrap]
processes: true
scripted: true
pass_hash: 1d31f3ca6abca5626c059f4aab7fde019153ebadc67764f4faa638d30af64bb6
mutants:
  - name: the given manager is ignored
    edits: [{file: assembly.py, old: "workspace_manager or ", new: ""}]
    fails: [local]
    saying: the lab's control
  - name: a shell that cannot start
    edits: [{file: assembly.py, old: cwd=self.workdir, new: cwd="/nowhere"}]
    fails: [inside]
    saying: the tool's own file
  - name: file tools that were left on the host
    edits: [{file: assembly.py, old: tool(backend=backend), new: tool()}]
    fails: [marker]
    saying: reads of the marker
  - name: a sandbox that shares the network
    edits: [{file: assembly.py, old: share_net=False, new: share_net=True}]
    fails: [network]
    saying: a connection to the lab's socket
  - name: one folder for every workspace
    edits: [{file: assembly.py, old: 'folder / "files"', new: 'folder.parent / "files"'}]
    fails: [reach]
    saying: '"neighbour": true'
