// Package harness runs the real binaries the way a user or an MCP client does.
//
// A Home is a scratch account whose commands inherit nothing from the test. From
// it a test gets a Client, which talks MCP to the server; a Repo; a model stand-in
// (UseGrok, UseAPI); and a Rig, which is a relay, a companion and a stand-in
// gateway. Whatever takes a testing.TB fails the test on an error, and stops what
// it started when the test ends. The rest returns errors and suits any program.
//
// A test package starts with:
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
// # Binaries
//
// Programs are built on first use into bin/test, once for all test packages.
// With RACE_PROGRAMS set, as in CI, the product's programs get the race detector. Many
// of their processes are detached, killed or expected to fail, so neither stderr nor the
// exit status can be relied on to show a race. They write their reports to files
// instead, and Main fails the package if it finds one.
//
// That rests on the variables of Instruments, as does `make cover`. A Home and a
// Rig set them, and the product passes them on when it starts a copy of itself.
// A test that makes an environment from nothing must add them.
package harness
