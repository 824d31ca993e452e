/* Findings as JSON. */
#pragma once

#include "report/findings.h"

/* Writes a comma, the verdict and the findings. Both are null if `findings` is NULL. */
void json_add_findings(FILE *out, const struct findings *findings);
/* One object. */
void json_write_finding(FILE *out, const struct finding *finding);
