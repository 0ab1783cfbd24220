-- wrk's script. Arguments: the method, the file that holds the body, and a prefix for unique values.
-- Each {unique} in the body becomes a value that no other request has.

function init(args)
  wrk.method = args[1]
  local body = assert(io.open(args[2], "rb")):read("*a")
  if not body:find("{unique}", 1, true) then
    -- Without a `request` function, wrk builds the request once.
    wrk.body = body ~= "" and body or nil
    return
  end
  local sent = 0
  request = function()
    sent = sent + 1
    return wrk.format(nil, nil, nil, (body:gsub("{unique}", args[3] .. "-" .. sent)))
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"replies": %d, "seconds": %f, "refused": %d, "socket_errors": %d, "median_ms": %f, "p99_ms": %f}',
    summary.requests, summary.duration / 1e6, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
