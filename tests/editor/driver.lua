-- Does in Neovim what each line of the input asks for, and answers on a line of its own.
-- Neovim itself turns bytes into the protocol's positions and back.

local PATIENCE = 60000
local actions = {}
local messages = {}

vim.o.swapfile = false
vim.cmd('filetype on')
-- Else a question about one file could overtake the edit of another.
vim.lsp.config('kkvars', { flags = { debounce_text_changes = 0 } })
vim.lsp.handlers['window/showMessage'] = function(_, params)
  table.insert(messages, params.message)
end

---@return vim.lsp.Client
local function server()
  local attached = function()
    return vim.lsp.get_clients({ name = 'kkvars', bufnr = 0 })[1]
  end
  assert(vim.wait(PATIENCE, function() return attached() ~= nil end), 'no server attached')
  return attached()
end

---@param file string
local function open(file)
  vim.cmd.buffer(vim.fn.bufadd(file))
  vim.bo.buflisted = true
  server()
end

--- Asks about the place that `¦` marks in a piece of the file's text.
---@param method string
---@param step { file: string, at: string }
---@param more table?
local function ask(method, step, more)
  open(step.file)
  local before, after = step.at:match('^(.-)¦(.*)$')
  for number, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    local start = line:find(before .. after, 1, true)
    if start then
      vim.o.virtualedit = 'onemore'
      vim.api.nvim_win_set_cursor(0, { number, start - 1 + #before })
      local params = vim.lsp.util.make_position_params(0, server().offset_encoding)
      local reply = assert(server():request_sync(method, vim.tbl_extend('error', params, more or {}), PATIENCE, 0))
      return reply.result, reply.err
    end
  end
  error(step.file .. ' has no ' .. step.at)
end

--- Each as `FILE:LINE TEXT`.
---@param locations lsp.Location[]
---@return string[]
local function places(locations)
  return vim.tbl_map(function(location)
    local buffer = vim.uri_to_bufnr(location.uri)
    vim.fn.bufload(buffer)
    local item = vim.lsp.util.locations_to_items({ location }, 'utf-16')[1]
    local file = vim.fn.fnamemodify(item.filename, ':.')
    return ('%s:%d %s'):format(file, item.lnum, item.text:sub(item.col, item.end_col - 1))
  end, locations or {})
end

---@return string[]
local function findings()
  local found = vim.tbl_map(function(it)
    vim.fn.bufload(it.bufnr)
    local line = vim.api.nvim_buf_get_lines(it.bufnr, it.lnum, it.lnum + 1, false)[1] or ''
    local file = vim.fn.fnamemodify(vim.api.nvim_buf_get_name(it.bufnr), ':.')
    local severity = vim.diagnostic.severity[it.severity]:lower()
    return ('%s:%d %s[%s] %s'):format(file, it.lnum + 1, severity, it.code, line:sub(it.col + 1, it.end_col))
  end, vim.diagnostic.get())
  table.sort(found)
  return found
end

function actions.settings(step)
  vim.lsp.config('kkvars', { settings = { kkvars = step.settings } })
  for _, client in ipairs(vim.lsp.get_clients()) do
    client:notify('workspace/didChangeConfiguration', { settings = { kkvars = step.settings } })
  end
end

function actions.open(step)
  open(step.file)
end

function actions.replace(step)
  open(step.file)
  vim.api.nvim_buf_set_lines(0, step.line - 1, step.line, true, vim.split(step.text, '\n'))
end

function actions.hover(step)
  local result, problem = ask('textDocument/hover', step)
  assert(not problem, vim.inspect(problem))
  return result and result.contents.value or ''
end

function actions.definition(step)
  return places((ask('textDocument/definition', step)))
end

function actions.references(step)
  return places((ask('textDocument/references', step, { context = { includeDeclaration = false } })))
end

function actions.completion(step)
  return vim.tbl_map(function(item) return item.label end, (ask('textDocument/completion', step)))
end

function actions.symbols(step)
  local reply = assert(server():request_sync('workspace/symbol', { query = step.query }, PATIENCE, 0))
  return places(vim.tbl_map(function(symbol) return symbol.location end, reply.result))
end

function actions.rename(step)
  local edit, problem = ask('textDocument/rename', step, { newName = step.name })
  if problem then
    return problem.message
  end
  vim.lsp.util.apply_workspace_edit(edit, server().offset_encoding)
  vim.cmd('silent wall')
end

function actions.findings(step)
  vim.wait(PATIENCE, function() return vim.deep_equal(findings(), step.expected) end, 50)
  return findings()
end

function actions.messages()
  return messages
end

for line in io.stdin:lines() do
  local step = vim.json.decode(line)
  io.stdout:write(vim.json.encode(actions[step.action](step) or vim.NIL), '\n')
  io.stdout:flush()
end
