# shellcheck shell=bash
# Bash completion for onnxview. The program itself names its options, commands and findings.

_onnxview_words() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$word")
}

# Folders, and the files that end in one of the given extensions, or all.
_onnxview_files() {
    local path extension
    compopt -o filenames 2>/dev/null
    while IFS= read -r path; do
        extension=${path##*.}
        if [[ -z $1 || -d ${path/#\~\//$HOME/} || " $1 " == *" ${extension,,} "* ]]; then
            COMPREPLY+=("$path")
        fi
    done < <(compgen -f -- "$word")
}

_onnxview_codes() {
    "$program" --ignore '????????????' 2>&1 | sed -n 's/,//g; s/.*the codes are //p'
}

_onnxview() {
    local program=${1/#\~\//$HOME/} word=$2 option=$3 at=$COMP_CWORD
    COMPREPLY=()

    # Bash splits words at `=`, so step back over those of --input=NAME=FILE.
    while ((at > 1)) && [[ ${COMP_WORDS[at]} == = || ${COMP_WORDS[at - 1]} == = ]]; do
        at=$((at - 1))
        option=${COMP_WORDS[at]}
        [[ $option == -* ]] && break
        option=${COMP_WORDS[at - 1]}
    done

    case $option in
    -c | --command | --ex)
        # A quote that is open stays so for the command's arguments.
        [[ ${COMP_WORDS[COMP_CWORD]} == [\'\"]* ]] && compopt -o nospace 2>/dev/null
        _onnxview_words "$("$program" -c help 2>/dev/null | sed -n 's/^  \([a-z-]*\).*/\1/p' | sort -u)"
        ;;
    -i | --input)
        _onnxview_files ''
        _onnxview_words 'random zeros ones'
        ;;
    -f | --file | --python) _onnxview_files '' ;;
    --device) _onnxview_words 'cpu cuda cuda+tf32 auto ort cpu+ort cuda+ort' ;;
    --layout) _onnxview_words 'nchw nhwc' ;;
    --resize) _onnxview_words 'bicubic bilinear opencv' ;;
    --preprocessor) _onnxview_files 'json onnx' ;;
    --fail-on) _onnxview_words "error warning note $(_onnxview_codes)" ;;
    --ignore) _onnxview_words "$(_onnxview_codes)" ;;
    -d | --dim | --threads | --memory | --seed | --scale | --mean | --std) ;;
    *)
        if [[ $word == -* ]]; then
            _onnxview_words "$("$program" --help 2>/dev/null | grep -oe '--[a-z-]*' | sort -u)"
        else
            _onnxview_files onnx
            ((${#COMPREPLY[@]})) || _onnxview_files ''
        fi
        ;;
    esac
}

complete -F _onnxview onnxview
