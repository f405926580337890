-- For wrk: sends the requests in a file in turn. A line is a method, a path and any body, with a space between them.
local requests, last = {}, 0

function init(arguments)
  for line in io.lines(arguments[1]) do
    local method, path, body = line:match("(%S+) (%S+) (.*)")
    requests[#requests + 1] = wrk.format(method, path, nil, body ~= "" and body or nil)
  end
end

function request()
  last = last % #requests + 1
  return requests[last]
end

function done(summary, latency)
  local failures = 0
  for _, count in pairs(summary.errors) do
    failures = failures + count
  end
  print(summary.requests, failures, latency:percentile(50), latency:percentile(99))
end
