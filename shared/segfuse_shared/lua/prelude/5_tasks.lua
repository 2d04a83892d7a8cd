-- A job that is spread stays running while its tasks are. A task is queued, claimed and taken back
-- just as a job is, by a record of its own. A job offers the queue one task at a time, so that it
-- takes turns with others however many it has.
local function ready(id) return job(id) .. ':ready' end
local function awaited(id) return job(id) .. ':awaited' end
local function parents(id) return job(id) .. ':parents' end
local function live(id) return job(id) .. ':tasks' end

-- Queue a job's next task, unless one is on offer.
local function offer(id)
  local name = not field(id, 'offered') and redis.call('LPOP', ready(id))
  if not name then return end
  local task = id .. '.' .. redis.call('HINCRBY', job(id), 'tasks_made', 1)
  local step = field(id, name == '' and 'then' or 'step')
  redis.call('HSET', job(task), 'kind', 'task', 'name', name, 'step', step, 'created_at', field(id, 'round_at'))
  for _, shared in ipairs({'format', 'owner', 'queue'}) do
    redis.call('HSET', job(task), shared, field(id, shared))
  end
  redis.call('SADD', live(id), task)
  redis.call('HSET', job(id), 'offered', task)
  enqueue(task, next_turn(task))
end

-- What follows a round is a task too, the one without a name.
local function close_round(id)
  local spent, stage = cjson.decode(field(id, 'spent')), field(id, 'stage')
  spent[stage] = number(spent[stage]) + (now - field(id, 'round_at')) / 1e6
  redis.call('HSET', job(id), 'spent', cjson.encode(spent))
  redis.call('UNLINK', awaited(id), parents(id))
  redis.call('RPUSH', ready(id), '')
end

-- Progress counts the tasks that wait for no other, such as a scene's tiles.
local function open_round(id, round)
  for name, parent in pairs(round.parents) do
    redis.call('HSET', parents(id), name, parent)
    redis.call('HINCRBY', awaited(id), parent, 1)
  end
  for _, name in ipairs(round.tasks) do
    if redis.call('HEXISTS', awaited(id), name) == 0 then redis.call('RPUSH', ready(id), name) end
  end
  redis.call('HSET', job(id), 'stage', round.stage, 'step', round.step, 'then', round['then'],
    'from', field(id, 'progress'), 'until', round['until'], 'round_at', now, 'spent', round.spent,
    'tasks_left', #round.tasks, 'tasks_done', 0, 'task_count', redis.call('LLEN', ready(id)))
  if #round.tasks == 0 then close_round(id) end
end

local function count_done(id, name)
  if redis.call('HEXISTS', awaited(id), name) == 0 then
    local from, to, all = unpack(redis.call('HMGET', job(id), 'from', 'until', 'task_count'))
    local share = redis.call('HINCRBY', job(id), 'tasks_done', 1) / all
    redis.call('HSET', job(id), 'progress', from + math.max(0, to - from) * share)
  end
  local parent = redis.call('HGET', parents(id), name)
  -- A parent goes first, since it frees what its children stored.
  if parent and redis.call('HINCRBY', awaited(id), parent, -1) == 0 then
    redis.call('LPUSH', ready(id), parent)
  end
  if redis.call('HINCRBY', job(id), 'tasks_left', -1) == 0 then close_round(id) end
end

local function forget_task(task)
  dequeue(task)
  redis.call('ZREM', RUNNING, task)
  redis.call('SREM', live(job_of(task)), task)
  redis.call('UNLINK', job(task))
end

local function drop_tasks(id)
  for _, task in ipairs(redis.call('SMEMBERS', live(id))) do
    drop_attempt(task)
    forget_task(task)
  end
  redis.call('UNLINK', ready(id), awaited(id), parents(id))
end

