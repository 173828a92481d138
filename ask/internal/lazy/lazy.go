// Package lazy holds package-level values that are built on first use.
//
// sync.OnceValue does the same, but calling it at package level gives the package
// an initializer. Running even a tiny one maps that part of the binary into every
// server, idle or not. The types here are plain data, which the linker lays out.
package lazy

import (
	"regexp"
	"sync"
)

// A Value is the result of Make. It is safe for concurrent use.
type Value[T any] struct {
	Make func() T

	once  sync.Once
	value T
}

// Get returns the value, calling Make the first time.
func (v *Value[T]) Get() T {
	v.once.Do(func() { v.value = v.Make() })
	return v.value
}

// A Regexp is the compiled form of Pattern. It is safe for concurrent use.
type Regexp struct {
	Pattern string

	once     sync.Once
	compiled *regexp.Regexp
}

// Get returns the compiled pattern. It panics if the pattern is invalid.
func (r *Regexp) Get() *regexp.Regexp {
	r.once.Do(func() { r.compiled = regexp.MustCompile(r.Pattern) })
	return r.compiled
}
