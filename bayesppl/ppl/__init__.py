from bayesppl.ppl.compile_folder import ensure_pytensor_can_start

ensure_pytensor_can_start()
