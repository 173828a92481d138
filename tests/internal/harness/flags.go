package harness

// StartCompanionWith is StartCompanion with flags for `run`.
func (r *Rig) StartCompanionWith(flags ...string) error {
	cmd, err := r.InVM(append([]string{"run"}, flags...)...)
	if err == nil {
		_, err = r.Companion.start(cmd, `relay: (connected)`)
	}
	return err
}
