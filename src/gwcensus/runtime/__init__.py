"""What any long job needs: errors, atomic files, worker processes, signals."""
