"""What the commands share: safe output, piped input, options, exit codes and failures."""
