_graphwatch() {
    local word=$2 before=$3 command='' options='' offer=(-W '') at
    ((COMP_CWORD == 1)) || command=${COMP_WORDS[1]}
    _graphwatch_command "$command"
    # Bash splits --option=value into three words.
    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}

    # What follows the name of the command to run is that command's own.
    if [[ ${offer[0]} == -c ]]; then
        for ((at = 2; at < COMP_CWORD; at++)); do
            if _graphwatch_value "$command" "${COMP_WORDS[at]}"; then
                [[ ${COMP_WORDS[++at]} != = ]] || ((++at))
            elif [[ ${COMP_WORDS[at]} != -* ]]; then
                break
            fi
        done
        offer=(-c)
        ((at >= COMP_CWORD)) || offer=(-f) options='' before=''
    fi

    if ! _graphwatch_value "$command" "$before" && [[ $word == -* ]]; then
        offer=(-W "$options")
    fi
    [[ ${offer[0]} == -W ]] || compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen "${offer[@]}" -- "$word")
}

complete -F _graphwatch graphwatch
