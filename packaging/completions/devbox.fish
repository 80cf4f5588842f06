function __devbox_complete
    set -l words (commandline -opc)
    set -l partial (commandline -ct)
    devbox complete -- $words[2..] "$partial" 2>/dev/null
end
complete -c devbox -f -a '(__devbox_complete)'
complete -c devbox -F -n 'not __devbox_complete | string length -q'
