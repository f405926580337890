function __oxisol_candidates
    COMP_LINE=(commandline --current-process --cut-at-cursor | string collect) oxisol -describe
end

complete --command oxisol --no-files --condition '__oxisol_candidates | string length --quiet' \
    --arguments '(__oxisol_candidates)'
