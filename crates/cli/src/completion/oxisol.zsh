#compdef oxisol

_oxisol() {
  local -a found=(${(f)"$(COMP_LINE="${words[1,CURRENT-1]} $PREFIX" oxisol -describe)"})
  if (($#found)); then
    found=(${found/$'\t'/:})
    _describe oxisol found
  else
    compset -P '-*='
    _files
  fi
}

# Loaded from fpath, this file is itself the first call.
if [[ $funcstack[1] == _oxisol ]]; then
  _oxisol
else
  (($+functions[compdef])) || { autoload -Uz compinit && compinit }
  compdef _oxisol oxisol
fi
