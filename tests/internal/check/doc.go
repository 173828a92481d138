// Package check holds the assertions that every area's tests use: on text, on a
// command's outcome, and on a result's fit to its schema.
package check
