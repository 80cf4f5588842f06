#compdef devbox
local -a found
found=(${(f)"$(devbox complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
compadd -a found || _default
