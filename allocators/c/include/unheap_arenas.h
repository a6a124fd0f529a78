/* Arenas, pools, budgets and guards for C. */
