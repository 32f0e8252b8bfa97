"""EMG gesture classification. These run on the CPU: one window is too little work for a GPU."""
