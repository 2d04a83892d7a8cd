-- Start an attempt on the job or task whose turn it is. Its token fences every later write of that
-- attempt. Returns the job, and any task.
local CLAIM = 'segfuse:claim:' .. args.token
local SCAN = 100

local function losses(of) return tonumber(field(of, 'losses') or 0) end

local function on_this_worker()
  local worker, found = args.holder:match('.*/'), {}
  for _, id in ipairs(redis.call('ZRANGE', RUNNING, 0, -1)) do
    if (field(id, 'holder') or ''):sub(1, #worker) == worker then table.insert(found, id) end
  end
  return found
end

-- A job that kills a whole worker costs those beside it an attempt too. So that only the culprit
-- fails, a last attempt never shares a worker with another job that has lost one.
local function suspects_would_meet(id)
  if losses(id) == 0 then return false end
  for _, other in ipairs(on_this_worker()) do
    local is_last = math.max(losses(id), losses(other)) >= args.max_attempts - 1
    if is_last and losses(other) > 0 then return true end
  end
  return false
end

-- A drawing cannot be put aside, and that of a scene may take hours.
local function would_crowd_out(id)
  if not args.most_drawings or args.keys == 1 or field(id, 'kind') ~= 'drawing' then return false end
  local same = 0
  for _, other in ipairs(on_this_worker()) do
    if lane_of(other) == lane_of(id) then same = same + 1 end
  end
  return same >= args.most_drawings
end

local function choose()
  for _, id in ipairs(redis.call('ZRANGE', queued(args.queue), 0, SCAN - 1)) do
    if field(id, 'status') ~= 'queued' then
      redis.call('ZREM', queued(args.queue), id) -- its record was removed by hand
    -- A job of a later release waits for a worker of that release.
    elseif tonumber(field(id, 'format')) <= args.format then
      if not (suspects_would_meet(id) or would_crowd_out(id)) then return id end
    end
  end
end

local function claimed(id)
  local task = id ~= job_of(id) and {id, field(id, 'step'), field(id, 'name')}
  return {redis.call('HGETALL', job(job_of(id))), task}
end

local earlier = redis.call('GET', CLAIM)
if earlier then return holds_lease(earlier, args.token) and claimed(earlier) end

local id = choose()
if not id then return false end
take_turn(id)
redis.call('SET', CLAIM, id, 'PX', math.ceil(args.lease * 1000))
redis.call('HSET', job(id), 'status', 'running', 'stage', 'reading', 'token', args.token,
  'holder', args.holder)
redis.call('HSETNX', job(id), 'started_at', now)
redis.call('HINCRBY', job(id), 'attempts', 1)
redis.call('ZADD', RUNNING, after(args.lease), id)
announce(id)
local spread = job_of(id)
if spread == id then return claimed(id) end

redis.call('SADD', writers(spread), args.token)
if field(spread, 'offered') == id then redis.call('HDEL', job(spread), 'offered') end
offer(spread)
return claimed(id)
