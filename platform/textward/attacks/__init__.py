"""Methods that search for witnesses."""
