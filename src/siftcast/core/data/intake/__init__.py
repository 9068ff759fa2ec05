"""What a pull holds, and the statistics behind the checks on it."""
