"""`crawld export`: a run as one WACZ file. It needs only the job's output folder."""
