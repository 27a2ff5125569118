# shellcheck shell=bash
# Completion of assay's commands, options and choices for bash. It asks the program's --help, so it is never out of date.

_assay() {
  local program=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}
  local previous=${COMP_WORDS[COMP_CWORD - 1]} text help choices
  program=${program//\\/}
  if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
    choices="$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p') --help --version"
  else
    # bash makes three words of --name=value.
    if [[ $word == = ]]; then word=; elif [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi
    text=$("$program" "$command" --help 2>/dev/null)
    help=$(sed -nE 's/^  (-., |    )(--[^ ]+) ?([^ ]*).*/\2 \3/p' <<<"$text")
    if [[ $word == -* ]]; then
      choices=$(cut -d ' ' -f 1 <<<"$help")
    elif [[ $previous == --device ]]; then
      choices='auto cpu cuda'
    elif ((COMP_CWORD == 2)); then
      choices=$(awk 'NR == 1 && $4 ~ /[|]/ { print $4 }' <<<"$text" | tr '[]|' '\n' | grep '^[a-z]')
    else
      choices=$(awk -v name="$previous" '$1 == name && $2 ~ /[|]/ { print $2 }' <<<"$help" | tr '|' '\n' | grep '^[a-z0-9]')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _assay assay
