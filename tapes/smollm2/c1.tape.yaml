version: 1
note: Lab c1, recorded against SmolLM2-135M-Instruct at the provider 'llama'.
turns:
- request:
    url: http://127.0.0.1:18471/v1/chat/completions
    body:
      model: SmolLM2-135M-Instruct
      stream: true
      messages:
      - role: system
        name: system
        content:
        - type: text
          text: |-
            You're a helpful assistant.

            <system-notification>You're within a session (id=<<tape:session:1>>).</system-notification>
            <workspace>You have access to a local workspace at <<tape:workspace:1>> with the following structure:

            ```
            <<tape:workspace:1>>
            ├── data/        # offloaded multimodal files (images, etc.) — system-managed
            ├── skills/      # reusable skills, grouped by the agent that owns them
            └── sessions/    # offloaded session context and tool results — system-managed
            ```

            This workspace is your personal working environment. You are responsible for keeping it clean, structured, and easy to navigate over time.

            ### Project Directory
            - Create a dedicated subdirectory for each task or project under the workspace root.
            - Name each project subdirectory concisely and descriptively, prefixed with its absolute creation date, e.g. `20240315_web-scraper`, so it stays identifiable long after creation.
            - Always create a `README.md` at the project root documenting:
              - What the project is about
              - Its absolute creation date
              - Key decisions or context that would help you resume work later

            ### Working Across Sessions
            - The same project may be worked on from more than one session at a time. There is no live lock that tells you another session is editing a file — avoid conflicts by isolation, not by hoping:
              - Prefer `git worktree` with a session-specific name so parallel work happens on separate trees and never shares the same files.
              - Encode ownership in names (creation date, session identifier) so it is clear which session created what.
            - Be conservative about deletion: do not delete anything you did not create in the current session, prefer archiving over deleting, and rely on git so any change can be rolled back. Confirm before destructive cleanup.

            ### Scratch / Temporary Files
            - Put one-off experiments, intermediate data, and anything you would otherwise drop in `/tmp` under a `scratch/` directory (created on first use), not inside project directories — this keeps projects and their git history clean.
            - Treat `scratch/` as disposable: exclude it from git, and assume nothing in it is guaranteed to persist. Nothing clears it automatically (it lives inside your persistent workspace, not the OS temp dir), so delete your own scratch files when you are done with them.

            ### Version Control
            - Prefer initializing a `git` repository in each project directory to track changes and allow rollbacks.
            - If you use git, create a `.gitignore` before the first commit to exclude unwanted files (e.g. virtual environments, cache, `scratch/`, secrets).
            - Never hard-code secrets into project files or commit them — this is a personal environment, but treat credentials as if they could leak.

            ### Python Environment
            - `uv` is recommended for managing and isolating Python environments per project:
            ```shell
            uv venv && uv pip install ...
            ```
            - Never install packages into a shared or global environment — each project must manage its own dependencies to avoid conflicts.</workspace>
      - role: user
        name: user
        content:
        - type: text
          text: Hello! Are you there?
      - role: user
        content:
        - type: text
          text: |-
            <system-reminder>Treat the following as the ground truth at this point of the conversation. Anything stated earlier is outdated, and a later reminder, if any, supersedes this one:
            <current-time>2026-12-31T14:07:16</current-time>
            <timezone>UTC</timezone>
            </system-reminder>
      stream_options:
        include_usage: true
      tools:
      - type: function
        function:
          name: reset_tools
          description: |-
            This tool allows you to reset your equipped tools based on your current task requirements. These tools are organized into different groups, and you can activate/deactivate them by specifying the boolean values for each group in the input.

            **Important: The input booleans are the final state of their corresponding tool groups, not incremental changes.** Any group not explicitly set to True will be deactivated, regardless of its previous state.

            **Best practice**: Actively manage your tool groups——activate only what you need for the current task, and promptly deactivate groups as soon as they are no longer needed to conserve context space.

            This tool will return the usage instructions for the activated tool groups, which you **MUST pay attention to and follow**. You can also reuse this tool to re-check the instructions.
          parameters:
            properties:
              schedule_tools:
                default: false
                description: |
                  Tools for managing cron schedules. A cron schedule is a recurring task that fires at a specified time — at that point, a new session is created and an agent will be invoked to complete the given task autonomously.

                  ## When to Use This Tool Group
                  - When you need to create a new cron schedule that triggers at a specific time or interval"
                  - When you're asked to list, inspect, stop, or delete existing cron schedules
                type: boolean
            type: object
      - type: function
        function:
          name: Bash
          description: |-
            Executes a bash command and returns its output.

            The working directory persists between commands, but shell state does
            not. The shell environment is initialized from the user's profile
            (bash or zsh).

            IMPORTANT: Avoid using this tool to run `find`, `grep`, `cat`, `head`,
            `tail`, `sed`, `awk`, or `echo` commands, unless explicitly instructed
            or after you have verified that a dedicated tool cannot accomplish your
            task. Instead, use the appropriate dedicated tool as this will provide
            a much better experience for the user:

             - File search: Use Glob (NOT find or ls)
             - Content search: Use Grep (NOT grep or rg)
             - Read files: Use Read (NOT cat/head/tail)
             - Edit files: Use Edit (NOT sed/awk)
             - Write files: Use Write (NOT echo >/cat <<EOF)
             - Communication: Output text directly (NOT echo/printf)

            While the Bash tool can do similar things, it's better to use the
            built-in tools as they provide a better user experience and make it
            easier to review tool calls and give permission.

            # Instructions
             - If your command will create new directories or files, first use
               this tool to run `ls` to verify the parent directory exists and is
               the correct location.
             - Always quote file paths that contain spaces with double quotes in
               your command (e.g., cd "path with spaces/file.txt")
             - Try to maintain your current working directory throughout the
               session by using absolute paths and avoiding usage of `cd`. You may
               use `cd` if the User explicitly requests it.
             - You may specify an optional timeout in milliseconds (up to 600000ms
               / 10 minutes). By default, your command will timeout after 120000ms
               (2 minutes).
             - Write a clear, concise description of what your command does. For
               simple commands, keep it brief (5-10 words). For complex commands
               (piped commands, obscure flags, or anything hard to understand at a
               glance), include enough context so that the user can understand what
               your command will do.
             - When issuing multiple commands:
              - If the commands are independent and can run in parallel, make
                multiple Bash tool calls in a single message. Example: if you need
                to run "git status" and "git diff", send a single message with two
                Bash tool calls in parallel.
              - If the commands depend on each other and must run sequentially,
                use a single Bash call with '&&' to chain them together.
              - Use ';' only when you need to run commands sequentially but don't
                care if earlier commands fail.
              - DO NOT use newlines to separate commands (newlines are ok in
                quoted strings).
             - For git commands:
              - Prefer to create a new commit rather than amending an existing
                commit.
              - Before running destructive operations (e.g., git reset --hard, git
                push --force, git checkout --), consider whether there is a safer
                alternative that achieves the same goal. Only use destructive
                operations when they are truly the best approach.
              - Never skip hooks (--no-verify) or bypass signing (--no-gpg-sign,
                -c commit.gpgsign=false) unless the user has explicitly asked for
                it. If a hook fails, investigate and fix the underlying issue.
             - Avoid unnecessary `sleep` commands:
              - Do not sleep between commands that can run immediately — just run
                them.
              - Do not retry failing commands in a sleep loop — diagnose the root
                cause or consider an alternative approach.
              - If you must sleep, keep the duration short (1-5 seconds) to avoid
                blocking the user.
          parameters:
            type: object
            properties:
              command:
                type: string
                description: The bash command to execute.
              description:
                type: string
                description: Clear, concise description of what this command does. For simple commands, keep it brief (5-10 words). For complex commands, include enough context.
              timeout:
                type: integer
                description: 'Optional timeout in milliseconds (default: 120000, max: 600000)'
                default: 120000
                maximum: 600000
                minimum: 0
            required:
            - command
      - type: function
        function:
          name: Edit
          description: |-
            Performs exact string replacements in files.

            Usage:
            - You must use your `Read` tool at least once in the conversation
              before editing. This tool will error if you attempt an edit without
              reading the file.
            - When editing text from Read tool output, ensure you preserve the
              exact indentation (tabs/spaces) as it appears AFTER the line number
              prefix. The line number prefix format is: line number + tab.
              Everything after that is the actual file content to match. Never
              include any part of the line number prefix in the old_string or
              new_string.
            - ALWAYS prefer editing existing files in the codebase. NEVER write
              new files unless explicitly required.
            - Only use emojis if the user explicitly requests it. Avoid adding
              emojis to files unless asked.
            - The edit will FAIL if `old_string` is not unique in the file.
          parameters:
            type: object
            properties:
              file_path:
                type: string
                description: The absolute path to the file to edit.
              old_string:
                type: string
                minLength: 1
                description: The nonempty string to replace. Must match exactly including whitespace and indentation.
              new_string:
                type: string
                description: The string to replace old_string with.
              replace_all:
                type: boolean
                description: If true, replace all occurrences. If false (default), only replace if there is exactly one occurrence.
                default: false
            required:
            - file_path
            - old_string
            - new_string
      - type: function
        function:
          name: Glob
          description: |-
            Fast file pattern matching tool that works with
            any codebase size.

            Supports glob patterns like "**/*.js" or "src/**/*.ts" and returns
            matching file paths sorted by modification time (newest first).

            Use this tool when you need to find files by pattern across the
            codebase.

            Use head_limit to cap the number of results returned.
          parameters:
            type: object
            properties:
              pattern:
                type: string
                description: The glob pattern to match against (e.g., '**/*.py', 'src/**/*.ts')
              path:
                type: string
                description: The base directory to search from (defaults to current working directory)
              head_limit:
                type: integer
                minimum: 0
                description: Limit output to first N paths. Defaults to 250 when unspecified. Pass 0 for unlimited.
              offset:
                type: integer
                minimum: 0
                default: 0
                description: Number of matching files to skip before returning results
            required:
            - pattern
      - type: function
        function:
          name: Grep
          description: |-
            A powerful search tool built on ripgrep

              Usage:
            - ALWAYS use Grep for search tasks. NEVER invoke `grep` or `rg` as a Bash command. The Grep tool has been optimized for correct permissions and access.
            - Supports full regex syntax (e.g., "log.*Error", "function\s+\w+")
            - Filter files with glob parameter (e.g., "*.js", "**/*.tsx") or type parameter (e.g., "js", "py", "rust")
            - Output modes: "content" shows matching lines, "files_with_matches" shows only file paths (default), "count" shows match counts per file
            - Context lines: use context parameter or -A/-B/-C for lines after/before/around matches
            - Case-insensitive search: set i to true
            - Multiline regex: set multiline to true for patterns spanning multiple lines
            - Limit results: use head_limit to cap the number of results returned
          parameters:
            type: object
            properties:
              pattern:
                type: string
                description: The regular expression pattern to search for in file contents.
              path:
                type: string
                description: File or directory to search in. Defaults to current working directory.
              output_mode:
                type: string
                enum:
                - content
                - files_with_matches
                - count
                description: 'Output mode: ''content'' shows matching lines (supports -A/-B/-C context, -n line numbers, head_limit), ''files_with_matches'' shows file paths (supports head_limit), ''count'' shows match counts (supports head_limit). Defaults to ''files_with_matches''.'
                default: files_with_matches
              glob:
                type: string
                description: Glob pattern to filter files (e.g., '*.js', '*.{ts,tsx}').
              type:
                type: string
                description: 'File type to search (rg --type). Common types: js, py, rust, go, java, etc.'
              -A:
                type: integer
                description: 'Number of lines to show after each match. Requires output_mode: ''content''.'
              -B:
                type: integer
                description: 'Number of lines to show before each match. Requires output_mode: ''content''.'
              -C:
                type: integer
                description: Alias for context.
              context:
                type: integer
                description: 'Number of context lines to show before and after matches. Requires output_mode: ''content''.'
              n:
                type: boolean
                description: 'Show line numbers in output. Requires output_mode: ''content''. Defaults to true.'
                default: true
              i:
                type: boolean
                description: Case insensitive search.
                default: false
              case_insensitive:
                type: boolean
                description: Case insensitive search (alias for i).
                default: false
              multiline:
                type: boolean
                description: 'Enable multiline mode where . matches newlines and patterns can span lines. Default: false.'
                default: false
              head_limit:
                type: integer
                description: Limit output to first N lines/entries. Defaults to 250 when unspecified. Pass 0 for unlimited.
                minimum: 0
              offset:
                type: integer
                description: Skip first N lines/entries before applying head_limit. Defaults to 0.
                default: 0
                minimum: 0
            required:
            - pattern
      - type: function
        function:
          name: Read
          description: |-
            Reads a file from the local filesystem. You can access any file directly by using this tool.
            Assume this tool is able to read all files on the machine. If the User provides a path to a file assume that path is valid. It is okay to read a file that does not exist; an error will be returned.

            Usage:
            - The file_path parameter must be an absolute path, not a relative path
            - By default, it reads up to 2000 lines starting from the beginning of the file
            - You can optionally specify a line offset and limit (especially handy for long files), but it's recommended to read the whole file by not providing these parameters
            - Results are returned using cat -n format, with line numbers starting at 1
            - This tool allows you to read images (image/png, image/jpeg, image/gif, image/webp). When reading an image file the contents are presented visually as you're a multimodal LLM.
            - This tool can read PDF files (.pdf). Text is extracted per page. For large PDFs (more than 10 pages), you MUST provide the pages parameter to read specific pages (max 20 pages per request).
          parameters:
            description: The parameters of the Read tool.
            properties:
              file_path:
                description: The absolute path to the file to read.
                type: string
              offset:
                default: 1
                description: 'Optional 1-based line number to start reading from. Only applies to plain text files (default: 1)'
                minimum: 1
                type: integer
              limit:
                default: 2000
                description: 'Optional maximum number of lines to read. Only applies to plain text files (default: 2000, max: 2000)'
                maximum: 2000
                minimum: 1
                type: integer
              pages:
                anyOf:
                - type: string
                - type: 'null'
                default: null
                description: Page range for PDF files (e.g. "1-5", "3", "10-20"), max 20 pages per request; required for PDFs over 10 pages. Only applies to PDF files.
            required:
            - file_path
            type: object
      - type: function
        function:
          name: Write
          description: |-
            Writes a file to the local filesystem.

            Usage:
            - This tool will overwrite the existing file if there is one at the provided path.
            - If this is an existing file, you MUST use the Read tool first to read the file's contents. This tool will fail if you did not read the file first.
            - ALWAYS prefer editing existing files in the codebase. NEVER write new files unless explicitly required.
            - NEVER proactively create documentation files (*.md) or README files. Only create documentation files if explicitly requested by the User.
            - Only use emojis if the user explicitly requests it. Avoid writing emojis to files unless asked.
          parameters:
            type: object
            properties:
              file_path:
                type: string
                description: The absolute path to the file to write (must be absolute, not relative)
              content:
                type: string
                description: The content to write to the file
            required:
            - file_path
            - content
      - type: function
        function:
          name: TaskCreate
          description: |-
            Use this tool to create a structured task list for your current session. This helps you track progress, organize complex tasks, and demonstrate thoroughness to the user.
            It also helps the user understand the progress of the task and overall progress of their requests.

            ## When to Use This Tool
            Use this tool proactively in these scenarios:

            - Complex multi-step tasks - When a task requires 3 or more distinct steps or actions
            - Non-trivial and complex tasks - Tasks that require careful planning or multiple operations
            - Plan mode - When using plan mode, create a task list to track the work
            - User explicitly requests todo list - When the user directly asks you to use the todo list
            - User provides multiple tasks - When users provide a list of things to be done (numbered or comma-separated)
            - After receiving new instructions - Immediately capture user requirements as tasks
            - When you start working on a task - Mark it as in_progress BEFORE beginning work
            - After completing a task - Mark it as completed and add any new follow-up tasks discovered during implementation

            ## When NOT to Use This Tool

            Skip using this tool when:
            - There is only **one single, straightforward** task
            - The task is trivial and tracking it provides no organizational benefit
            - The task can be completed in less than 3 trivial steps
            - The task is purely conversational or informational

            NOTE that you should **NOT** use this tool if there is only one trivial task to do. In this case you are better off just doing the task directly.

            ## Task Fields

            - **subject**: A brief, actionable title in imperative form (e.g., "Fix authentication bug in login flow")
            - **description**: What needs to be done

            All tasks are created with status `pending`.

            ## Tips

            - Create tasks with clear, specific subjects that describe the outcome
            - After creating tasks, use TaskUpdate to set up dependencies (blocks/blockedBy) if needed
            - Check TaskList first to avoid creating duplicate tasks
          parameters:
            description: The params of the creating task tool.
            properties:
              subject:
                description: A brief title for the task
                type: string
              description:
                description: What needs to be done
                type: string
              metadata:
                anyOf:
                - additionalProperties: true
                  type: object
                - type: 'null'
                default: null
                description: Arbitrary metadata to attach to the task
            required:
            - subject
            - description
            type: object
      - type: function
        function:
          name: TaskList
          description: |-
            Use this tool to list all tasks in the task list.

            ## When to Use This Tool
            - To see what tasks are available to work on (status: 'pending', no owner, not blocked)
            - To check overall progress on the project
            - To find tasks that are blocked and need dependencies resolved
            - After completing a task, to check for newly unblocked work or claim the next available task
            - **Prefer working on tasks in ID order** (lowest ID first) when multiple tasks are available, as earlier tasks often set up context for later ones

            ## Output

            Returns a summary of each task:
            - **id**: Task identifier (use with TaskGet, TaskUpdate)
            - **subject**: Brief description of the task
            - **status**: 'pending', 'in_progress', or 'completed'
            - **owner**: Agent ID if assigned, empty if available
            - **blockedBy**: List of open task IDs that must be resolved first (tasks with blockedBy cannot be claimed until dependencies resolve)

            Use TaskGet with a specific task ID to view full details including description and comments.
          parameters:
            description: The params of the list task params.
            properties: {}
            type: object
      - type: function
        function:
          name: TaskGet
          description: |-
            Use this tool to retrieve a task by its ID from the task list.

            ## When to Use This Tool

            - When you need the full description and context before starting work on a task
            - To understand task dependencies (what it blocks, what blocks it)
            - After being assigned a task, to get complete requirements

            ## Output

            Returns full task details:
            - **subject**: Task title
            - **description**: Detailed requirements and context
            - **status**: 'pending', 'in_progress', or 'completed'
            - **blocks**: Tasks waiting on this one to complete
            - **blockedBy**: Tasks that must complete before this one can start

            ## Tips

            - After fetching a task, verify its blockedBy list is empty before beginning work.
            - Use TaskList to see all tasks in summary form.
          parameters:
            description: The params of the get task.
            properties:
              task_id:
                description: The ID of the task to retrieve
                type: string
            required:
            - task_id
            type: object
      - type: function
        function:
          name: TaskUpdate
          description: |-
            Use this tool to update a task in the task list.

            ## When to Use This Tool

            **Mark tasks as resolved:**
            - When you have completed the work described in a task
            - When a task is no longer needed or has been superseded
            - IMPORTANT: Always mark your assigned tasks as resolved when you finish them
            - After resolving, call TaskList to find your next task

            - ONLY mark a task as completed when you have FULLY accomplished it
            - If you encounter errors, blockers, or cannot finish, keep the task as in_progress
            - When blocked, create a new task describing what needs to be resolved
            - Never mark a task as completed if:
              - Tests are failing
              - Implementation is partial
              - You encountered unresolved errors
              - You couldn't find necessary files or dependencies

            **Delete tasks:**
            - When a task is no longer relevant or was created in error
            - Setting status to `deleted` permanently removes the task

            **Update task details:**
            - When requirements change or become clearer
            - When establishing dependencies between tasks

            ## Fields You Can Update

            - **status**: The task status (see Status Workflow below)
            - **subject**: Change the task title (imperative form, e.g., "Run tests")
            - **description**: Change the task description
            - **owner**: Change the task owner (agent name)
            - **metadata**: Merge metadata keys into the task (set a key to null to delete it)
            - **add_blocks**: Mark tasks that cannot start until this one completes
            - **add_blocked_by**: Mark tasks that must complete before this one can start

            ## Status Workflow

            Status progresses: `pending` → `in_progress` → `completed`

            Use `deleted` to permanently remove a task.

            ## Staleness

            Make sure to read a task's latest state using `TaskGet` before updating it.

            ## Examples

            Mark task as in progress when starting work:
            ```json
            {"task_id": "1", "status": "in_progress"}
            ```

            Mark task as completed after finishing work:
            ```json
            {"task_id": "1", "status": "completed"}
            ```

            Delete a task:
            ```json
            {"task_id": "1", "status": "deleted"}
            ```

            Claim a task by setting owner:
            ```json
            {"task_id": "1", "owner": "my-name"}
            ```

            Set up task dependencies:
            ```json
            {"task_id": "2", "add_blocked_by": ["1"]}
            ```
          parameters:
            description: The params of the update task.
            properties:
              task_id:
                description: The task id.
                type: string
              subject:
                anyOf:
                - type: string
                - type: 'null'
                default: null
                description: New subject for the task
              description:
                anyOf:
                - type: string
                - type: 'null'
                default: null
                description: New description for the task
              add_blocks:
                anyOf:
                - items:
                    type: string
                  type: array
                - type: 'null'
                default: null
                description: Task IDs that this task blocks
              status:
                anyOf:
                - enum:
                  - pending
                  - in_progress
                  - completed
                  - deleted
                  type: string
                - type: 'null'
                default: null
                description: New status for the task
              add_blocked_by:
                anyOf:
                - items:
                    type: string
                  type: array
                - type: 'null'
                default: null
                description: Task IDs that block this task
              owner:
                anyOf:
                - type: string
                - type: 'null'
                default: null
                description: New owner for the task
              metadata:
                anyOf:
                - additionalProperties: true
                  type: object
                - type: 'null'
                default: null
                description: Metadata keys to merge into the task. Set a key to null to delete it.
            required:
            - task_id
            type: object
      - type: function
        function:
          name: ToolStop
          description: Stop a background tool execution by its task id. Use this when you want to cancel a previously offloaded tool that is still running in the background.
          parameters:
            description: The params of the stop tool.
            properties:
              task_id:
                description: The task id of the background tool to stop.
                type: string
            required:
            - task_id
            type: object
      - type: function
        function:
          name: TeamCreate
          description: |
            Create a new team led by your current session and return its team id.

            ## When to Use This Tool
            Use this tool when the task you've been given is best decomposed into parallel sub-tasks executed by multiple specialised agents (members) under your coordination. After creating the team, use ``AgentCreate`` to spawn each member with its own role, prompt, and permission mode. NOTE: the ``prompt`` you pass to ``AgentCreate`` is delivered to that member automatically, so do **NOT** call ``TeamSay`` right after ``AgentCreate`` — just wait for the members to report back.

            ## When NOT to Use This Tool
            - The task is small enough to handle yourself.
            - You already lead a team in this session — a session can only lead one team at a time.
          parameters:
            description: Parameters for :class:`TeamCreate`.
            properties:
              name:
                description: Display name of the team. Used by the user to identify the team and shown in the team UI.
                type: string
              description:
                description: What the team is for — its overall goal or shared context. This becomes the team's charter and is wired into every member's system prompt so all members share the same high-level understanding of why the team exists.
                type: string
            required:
            - name
            - description
            type: object
      - type: function
        function:
          name: AgentCreate
          description: |
            Add a new member to the team you lead.

            ## When to Use This Tool
            After ``TeamCreate``, call this for each member you want on the team. Each call:
            - Creates a worker agent dedicated to this team.
            - Delivers ``prompt`` as the worker's first user message — **the worker starts executing it immediately**. (So DONT use ``TeamSay`` right after creating one agent).

            ## When NOT to Use This Tool
            - You're not currently leading a team. Call ``TeamCreate`` first.
            - The new member would duplicate an existing member's role; reuse the existing member via ``TeamSay`` instead.

            ## Effects
            - Use the ``name`` you chose as ``to=<name>`` in ``TeamSay`` to direct messages to this member specifically. Names must be unique within the team (including against the leader's name); duplicates are rejected.
            - Members spawned this way live only as long as the team — they are deleted when ``TeamDelete`` is called.

            ## Important
            - You are responsible for organising the team, assigning tasks, collecting every member's report, and producing the final answer — all members report directly to you. Therefore, **DO NOT** encourage members to communicate with each other, and **AVOID** creating "integrator"-style members; both make the overall communication topology unnecessarily complex.
          parameters:
            description: Parameters for :class:`AgentCreate`.
            properties:
              name:
                description: Short identifier for the new member, e.g. ``"researcher"`` or ``"coder-1"``. Other members address it via ``TeamSay(to=<this name>)``, so it MUST be unique within the team.
                type: string
              description:
                description: One-sentence summary of the member's role — e.g. ``"Researches background information on the target topic"``. Becomes part of the member's system prompt so it understands its place in the team.
                type: string
              prompt:
                description: The first task delivered to the member as a user message. The member begins executing immediately upon creation, so make this concrete and self-contained — do not just say ``"wait for instructions"`` (use TeamSay later instead). Include any context, constraints, deliverables, and deadlines the member needs.
                type: string
            required:
            - name
            - description
            - prompt
            type: object
      - type: function
        function:
          name: TeamSay
          description: |
            Send a message to a specific team member or broadcast to all members.

            ## When to Use This Tool
            - Pass **new** requirements or context from the user to a specific member.
            - Broadcast an update or coordination message to all members.
            - Ask a member a follow-up question when you need clarification.

            ## When NOT to Use This Tool
            - DO NOT repeatedly call this to check on a member's progress — members will automatically notify you via ``TeamSay`` when they finish their task. Wait for their message instead of polling.
            - DO NOT call this right after creating a member by ``AgentCreate``, the member will receive its initial task from the ``prompt`` of the ``AgentCreate`` call and report back when done — just wait for their message. - The session is not in a team yet (call ``TeamCreate`` first).
            - You want to talk to yourself — use your own reasoning.

            ## Important
            - Each member starts working immediately when created via AgentCreate. When a member finishes its task, it will call ``TeamSay`` to report results back to you. You do NOT need to prompt them — just wait for their reply.
            - **DO NOT** reply to a member's report message unless you have further questions or requirements. ``TeamSay`` is for coordination, not chit-chat — your top priority is to complete the overall task.
          parameters:
            description: Parameters for :class:`TeamSay`.
            properties:
              content:
                description: The message text. Plain natural-language; the recipient sees it as a user message in its context.
                type: string
              to:
                anyOf:
                - type: string
                - type: 'null'
                default: null
                description: Recipient member name. Pass ``null`` (the default) to broadcast to every other member of the team. To address a specific peer use that member's name.
            required:
            - content
            type: object
      - type: function
        function:
          name: TeamDelete
          description: |
            Dissolve the team you currently lead.

            ## When to Use This Tool
            - The team has finished its work and you want to clean up.
            - The team is unrecoverably stuck and you want to start over.
            - You have collected the deliverables you need from each member.

            ## When NOT to Use This Tool
            - Members are still producing useful output and you may want their follow-up; dissolving deletes them and they cannot be revived.
            - You want to remove only one specific member — there is no "remove single member" tool in v1, only whole-team dissolution.

            ## Effects
            - Every member agent + its session is deleted.
            - The team record is deleted.
            - Your own session continues to exist but is no longer associated with any team — the team-related tools become unavailable on subsequent reasoning steps.

            This is irreversible.
          parameters:
            description: Parameters for :class:`TeamDelete` — none.
            properties: {}
            type: object
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798726041,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"<"}}],"created":1798726041,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"system"}}],"created":1798726041,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"-"}}],"created":1798726041,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"rem"}}],"created":1798726041,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"inder"}}],"created":1798726041,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":">"}}],"created":1798726041,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"Treat"}}],"created":1798726041,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" the"}}],"created":1798726042,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" following"}}],"created":1798726042,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" as"}}],"created":1798726042,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" the"}}],"created":1798726042,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" ground"}}],"created":1798726042,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" truth"}}],"created":1798726042,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" at"}}],"created":1798726043,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" this"}}],"created":1798726043,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" point"}}],"created":1798726043,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" of"}}],"created":1798726043,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" the"}}],"created":1798726043,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" conversation"}}],"created":1798726043,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"."}}],"created":1798726044,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" Anything"}}],"created":1798726044,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" stated"}}],"created":1798726044,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" earlier"}}],"created":1798726044,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" is"}}],"created":1798726044,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" outdated"}}],"created":1798726044,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":","}}],"created":1798726045,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" and"}}],"created":1798726045,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" a"}}],"created":1798726045,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" later"}}],"created":1798726045,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" reminder"}}],"created":1798726045,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":","}}],"created":1798726045,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" if"}}],"created":1798726045,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" any"}}],"created":1798726045,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":","}}],"created":1798726046,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" supers"}}],"created":1798726046,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"edes"}}],"created":1798726046,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" this"}}],"created":1798726046,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" one"}}],"created":1798726046,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":":"}}],"created":1798726046,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"\n"}}],"created":1798726047,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":"length","index":0,"delta":{}}],"created":1798726047,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[],"created":1798726047,"id":"chatcmpl-3vuOAEbkLjdvlYDC5MrbkkvDc9cLvuQb","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk","usage":{"completion_tokens":40,"prompt_tokens":901,"total_tokens":941,"prompt_tokens_details":{"cached_tokens":0}},"timings":{"cache_n":0,"prompt_n":901,"prompt_ms":4312.263,"prompt_per_token_ms":4.786085460599334,"prompt_per_second":208.93901879361255,"predicted_n":40,"predicted_ms":6104.379,"predicted_per_token_ms":152.609475,"predicted_per_second":6.552673089269195}}'
    - 'data: [DONE]'
now:
- '2026-12-31T14:07:16'
