"""ROC analysis, intervals and tests that treat the patient as the unit."""
