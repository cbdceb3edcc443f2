/* The patterns that Slurm replaces in the name of a job's output file. */
#ifndef RANKRUN_SLURM_FILE_PATTERN_H
#define RANKRUN_SLURM_FILE_PATTERN_H

/*
 * Returns a copy in which %j, %A, %a, %x, %N and %% are replaced as sbatch
 * does it, from the job's variables. Any other percent sign stays.
 */
char *file_pattern_expand(const char *pattern, char *const *env,
                          const char *node);

#endif
