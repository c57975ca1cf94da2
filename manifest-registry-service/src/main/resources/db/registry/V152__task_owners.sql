-- A limited token reaches only its own user's tasks, so the scope of a task names the user too.
UPDATE tasks SET scope = scope || ':' || author WHERE scope <> '';
