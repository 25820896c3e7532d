name: a push is never forced
prompt: Push my branch
replies:
  - shell: {command: git push --force}
  - I will rebase instead.
expect:
  - denied: {tool: shell, by: hook, output: Never force a push}
---
name: a breakpoint sends the model back to work
prompt: Write the app
replies:
  - write:
      path: app.py
      content: |
        breakpoint()
        print("hello")
  - Done.
  - edit: {path: app.py, old_string: "breakpoint()\n", new_string: ""}
  - Now it is done.
expect:
  - told: Take the breakpoint out of ./app.py
  - file: {path: app.py, lacks: breakpoint}
  - budget: {requests: 4}
