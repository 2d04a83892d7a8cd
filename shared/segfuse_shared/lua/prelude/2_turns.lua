-- Keys take turns, by start-time fair queueing. A job's turn is one round after that of the last
-- job in its lane, and the first job of a lane comes just before the next round.
local ROUND = 1000

local function latest(queue) return 'segfuse:turn:' .. queue end

-- A key's downloads do not wait for its backlog, and its backlog does not wait for its tasks.
local OWN_LANES = {drawing = ':drawings', task = ':tasks'}

local function lane(queue, owner, kind)
  return queued(queue) .. ':' .. owner .. (OWN_LANES[kind] or '')
end

local function lane_of(id) return lane(unpack(redis.call('HMGET', job(id), 'queue', 'owner', 'kind'))) end

local function next_turn(id)
  local queue = field(id, 'queue')
  -- Turns start from the clock, which puts them behind jobs of format 1: their turn is their age.
  redis.call('HSETNX', latest(queue), 'turn', now)
  local last = redis.call('ZRANGE', lane_of(id), -1, -1, 'WITHSCORES')[2]
  local turn = math.max(redis.call('HGET', latest(queue), 'turn') + ROUND - 1, number(last) + ROUND)
  while redis.call('ZCOUNT', queued(queue), turn, turn) > 0 do turn = turn + 1 end -- or ids would decide
  return turn
end

-- Celery's messages, of which any one tells a free process to claim the next job. They are written
-- here, in version 2 of its protocol, so that a job and its message take one step and one sync.
local function messages(queue) return 'segfuse.' .. queue end
local sent = 0

local function send_message(queue)
  sent = sent + 1
  local id = redis.sha1hex(table.concat({clock[1], clock[2], sent}, '.'))
  redis.call('LPUSH', messages(queue), cjson.encode({
    body = '[[], {}, {}]', ['content-type'] = 'application/json', ['content-encoding'] = 'utf-8',
    headers = {lang = 'py', task = 'segfuse.run', id = id},
    properties = {delivery_tag = id, delivery_info = {exchange = '', routing_key = messages(queue)}},
  }))
end

local function enqueue(id, turn)
  redis.call('HSET', job(id), 'status', 'queued', 'stage', 'queued', 'progress', 0, 'turn', turn)
  redis.call('ZADD', queued(field(id, 'queue')), turn, id)
  redis.call('ZADD', lane_of(id), turn, id)
  send_message(field(id, 'queue'))
end

local function turn_of(id) return tonumber(field(id, 'turn') or field(id, 'created_at')) end

local function dequeue(id)
  redis.call('ZREM', queued(field(id, 'queue')), id)
  redis.call('ZREM', lane_of(id), id)
end

local function progress_of(queue)
  local turn, at, pace = unpack(redis.call('HMGET', latest(queue), 'turn', 'at', 'pace'))
  return number(turn), number(at), number(pace)
end

-- Microseconds for which a queued job has been waiting for the next turn to be taken.
local function stalled(id, latest_at) return now - math.max(latest_at, field(id, 'created_at') or now) end

local function take_turn(id)
  local queue = field(id, 'queue')
  local turn, at, pace = progress_of(queue)
  redis.call('HSET', latest(queue), 'turn', math.max(turn, turn_of(id)), 'at', now,
    'pace', 0.8 * pace + 0.2 * stalled(id, at))
  dequeue(id)
end

-- About how long it will be until a queued job starts. A worker is free after the time limit at most.
local function seconds_to_start(queue, id)
  local _, at, pace = progress_of(queue)
  local ahead = number(redis.call('ZRANK', queued(queue), id))
  return ahead * pace / 1e6 + math.min(math.max(pace, stalled(id, at)) / 1e6, args.time_limit)
end

