// Package source reads the repository itself, for tests that hold the manual and the
// code to each other. Names are relative to the repository's top directory.
package source
