//! Why a value is what it is: explain, check, diff and graph.
