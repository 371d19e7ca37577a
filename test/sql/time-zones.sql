-- instants are grouped by the local day
-- @zone America/New_York
SELECT date_trunc('day', moment AT TIME ZONE 'UTC')::VARCHAR, hour(min(moment AT TIME ZONE 'UTC')), count(*) FROM lines GROUP BY 1

-- a local time meets an instant in a filter and a join
-- @zone Asia/Kathmandu
SELECT a.id, b.id FROM orders a JOIN lines b ON a.day = b.moment::TIMESTAMPTZ WHERE a.moment >= TIMESTAMPTZ '2024-02-29 06:15:00+00'

-- days are added across a change of the clocks
-- @zone America/New_York
SELECT DISTINCT epoch(moment::TIMESTAMPTZ + INTERVAL 14 DAYS), strftime(moment::TIMESTAMPTZ + INTERVAL 336 HOURS, '%c %Z') FROM lines

-- times keep their offsets
-- @zone Australia/Adelaide
SELECT (moment AT TIME ZONE 'UTC')::TIMETZ::VARCHAR, max(moment::TIMESTAMPTZ::TIMETZ), count(*) FROM lines GROUP BY 1
