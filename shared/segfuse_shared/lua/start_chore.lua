-- Whether it falls to the caller to do a chore that is to be done once in so many seconds.
return redis.call('SET', 'segfuse:chore:' .. args.name, 1, 'NX', 'PX', math.ceil(args.seconds * 1000))
