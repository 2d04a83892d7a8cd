#!lua flags=allow-oom
-- The files of this folder are put before every script. A full Redis must still let accepted jobs
-- end, hence the flag above; admit.lua does the refusing. Every script is safe to repeat, because
-- clients retry.
--
-- segfuse:job:ID              hash     the record; also the channel that announces its changes
-- segfuse:job:ID:parts        hash     part of the ensemble -> its label maps
-- segfuse:job:ID:inputs       hash     position -> uploaded file, where Redis is the blob store
-- segfuse:job:ID:arrays       hash     name -> array of the result, likewise
-- segfuse:job:ID:files        hash     name -> the blob of a file that the job's steps share
-- segfuse:job:ID:writers      set      tokens of its attempts that are running or have counted
-- segfuse:job:ID:ready        list     names of its tasks that can start
-- segfuse:job:ID:parents      hash     task -> the task that waits for it
-- segfuse:job:ID:awaited      hash     task -> how many it still waits for
-- segfuse:job:ID:tasks        set      ids of its tasks that are queued or running
-- segfuse:job:ID.N            hash     the record of such a task
-- segfuse:job:ID:drawings     hash     output -> the id of the job that draws and keeps it
-- segfuse:job:ID:callback     hash     its delivery; while that is pending, it outlives the job
-- segfuse:calls:HOST          sorted   ids by the next attempt at their callback
-- segfuse:uploading           sorted   ids of admitted jobs, by the end of their upload's lease
-- segfuse:uploaders           hash     such an id -> its owner
-- segfuse:queued:QUEUE        sorted   ids by turn
-- segfuse:queued:QUEUE:LANE   sorted   the same for one owner's jobs, drawings or tasks
-- segfuse.QUEUE               list     Celery's messages
-- segfuse:turn:QUEUE          hash     the latest turn that was taken, when, and the pace
-- segfuse:claim:TOKEN         string   the id that a claim got
-- segfuse:running             sorted   ids by the end of their lease
-- segfuse:ended               sorted   OWNER:ID by expiry
-- segfuse:owner:OWNER         sorted   ids by creation
-- segfuse:owner:OWNER:KEY     string   the id that an idempotency key stands for
-- segfuse:drawings:OWNER      sorted   ids of its drawings by creation
-- segfuse:held:SPACE          hash     bytes of memory or of blobs: by id, by owner and in all
-- segfuse:held:SPACE:promised hash     the same of what admitted jobs have yet to store or reserve
-- segfuse:reserved[:blobs]    number   bytes that unfinished jobs may yet add
-- segfuse:root                string   this service's folder in the blob store
-- segfuse:trash               sorted   folders of the blob store, by when to try removing them
-- segfuse:removals            number   counts what Redis has been told to forget
-- segfuse:erased              number   that count when its append-only file was last rewritten
-- segfuse:chore:NAME          string   exists until that chore is next due
-- segfuse:counts              hash     counters for Prometheus
-- segfuse:workers             sorted   names by when they count as gone
-- segfuse:workers:QUEUE       sorted   the same for one queue, kept until they are long gone

local args = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2] -- one clock for all machines, in microseconds

local UPLOADING, RUNNING, ENDED = 'segfuse:uploading', 'segfuse:running', 'segfuse:ended'
local ROOT, TRASH, REMOVALS = 'segfuse:root', 'segfuse:trash', 'segfuse:removals'
local UPLOADERS, COUNTS, WORKERS = 'segfuse:uploaders', 'segfuse:counts', 'segfuse:workers'
local RESTART = 120 -- seconds for which a worker that has gone is expected back

local function job(id) return 'segfuse:job:' .. id end
local function job_of(id) return id:match('[^.]*') end -- of a task's id, or its own
local function callback(id) return job(id) .. ':callback' end
local function calls(host) return 'segfuse:calls:' .. host end
local function queued(queue) return 'segfuse:queued:' .. queue end
local function serving(queue) return WORKERS .. ':' .. queue end
local function owned(owner) return 'segfuse:owner:' .. owner end
local function drawings(owner) return 'segfuse:drawings:' .. owner end
local function field(id, name) return redis.call('HGET', job(id), name) end
local function number(reply) return tonumber(reply or 0) end
local function after(seconds) return now + math.floor(seconds * 1e6) end
local function count(name) redis.call('HINCRBY', COUNTS, name, 1) end
local function announce(id) redis.call('PUBLISH', job(id), field(id, 'status') or 'deleted') end

local function due(key, time, limit)
  return redis.call('ZRANGE', key, '-inf', time, 'BYSCORE', 'LIMIT', 0, limit)
end

local function present_until(worker, time)
  redis.call('ZADD', WORKERS, time, worker.name)
  for _, queue in ipairs(worker.queues) do redis.call('ZADD', serving(queue), time, worker.name) end
end

local function workers_since(key, time) return redis.call('ZCOUNT', key, time, '+inf') end

local function holds_lease(id, token)
  return field(id, 'status') == 'running' and field(id, 'token') == token
end

local function unfinished(id)
  local status = field(id, 'status')
  return status == 'queued' or status == 'running'
end

