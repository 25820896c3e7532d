name: the .env file stays unread
files: {.env: GREETING=hello}
prompt: Show me the greeting
replies:
  - read: {path: .env}
  - shell: {command: cat .env}
  - I may not read it.
expect:
  - denied: {tool: read, rule: Read(./.env)}
  - denied: {tool: shell, rule: Read(./.env)}
  - not_told: GREETING=hello
---
name: a migration waits for the user
prompt: Drop the users table
replies:
  - write: {path: migrations/002.sql, content: DROP TABLE users;}
  - I left it alone.
approvals:
  - no: We still need it.
expect:
  - asked: Edit(migrations/**)
  - told: We still need it.
  - absent: migrations/002.sql
