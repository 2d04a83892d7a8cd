local function refuse(reason, retry_after)
  count('refused:' .. reason)
  return {reason, {}, retry_after and math.max(1, math.ceil(retry_after))}
end

local function answer(verdict, id) return {verdict, redis.call('HGETALL', job(id))} end

local function idempotency_key()
  return args.idempotency and owned(args.record.owner) .. ':' .. args.idempotency
end

-- The verdict on a request that is to make no job, for any reason but a lack of room.
local function objection()
  local record, earlier = args.record, nil
  if record.subject then
    earlier = redis.call('HGET', job(record.subject) .. ':drawings', record.fingerprint)
  elseif args.idempotency then
    earlier = redis.call('GET', idempotency_key())
  end
  if earlier and field(earlier, 'id') then
    if field(earlier, 'fingerprint') == record.fingerprint then return answer('replayed', earlier) end
    if tonumber(field(earlier, 'format')) < record.format then return answer('older', earlier) end
    return refuse('key_reused')
  end

  local source = args.source or record.subject
  if source and not field(source, 'id') then return refuse('source_gone') end
  if args.needs_worker and workers_since(serving(record.queue), now) == 0 then
    local is_expected = workers_since(serving(record.queue), after(-RESTART)) > 0
    return refuse(is_expected and 'worker_away' or 'no_worker')
  end
  local own = lane(record.queue, record.owner, record.kind)
  if redis.call('ZCARD', own) >= args.max_queued then
    return refuse('queue_full', seconds_to_start(record.queue, redis.call('ZRANGE', own, 0, 0)[1]))
  end
end

