-- Outlasts every timeout of the test.
SELECT pg_sleep(3.5);
