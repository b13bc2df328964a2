"""What two samples are, decided once for every procedure: each column's role, and which rows are independent units."""
