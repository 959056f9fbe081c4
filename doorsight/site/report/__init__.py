"""What training tells the operator."""
