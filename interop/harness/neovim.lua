-- What the scripts of test_neovim.py share. Each acts through Neovim's own commands, as a user's keys would.

local LIMIT_MILLISECONDS = 240000

-- Gives the first result of `look` that is neither nil nor false.
function Await(look)
  local found
  local function has_found()
    found = look()
    return found and true or false
  end
  assert(vim.wait(LIMIT_MILLISECONDS, has_found, 10), "it never happened")
  return found
end

function Open(name)
  vim.cmd.edit(name)
  Await(function()
    local client = vim.lsp.get_clients({ bufnr = 0 })[1]
    return client and client.initialized
  end)
end

-- Puts the cursor at the start of a text.
function Go(text)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search("\\V" .. text, "cW") > 0, text)
end

function Text(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer or 0, 0, -1, true), "\n")
end

function AwaitText(text)
  Await(function()
    return Text():find(text, 1, true)
  end)
end

-- Waits until the buffer has this many diagnostics, and gives the line and the marked text of each.
function AwaitDiagnostics(count)
  Await(function()
    return #vim.diagnostic.get(0) == count
  end)
  return vim.tbl_map(function(it)
    local marked = vim.api.nvim_buf_get_text(0, it.lnum, it.col, it.lnum, it.end_lnum == it.lnum and it.end_col or -1, {})
    return { it.lnum + 1, marked[1] }
  end, vim.diagnostic.get(0))
end

function Hover()
  vim.lsp.buf.hover()
  local window = Await(function()
    return vim.b.lsp_floating_preview
  end)
  return Text(vim.api.nvim_win_get_buf(window))
end

function Report(result)
  io.stdout:write(vim.json.encode(result))
end
