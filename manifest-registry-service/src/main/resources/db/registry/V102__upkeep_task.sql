-- The routine upkeep is a recurring task.
DROP TABLE upkeep_schedule;
