// Package release holds the version that all four programs report. It lies under relay
// because every program may import from there, and the relay imports from nowhere else.
package release

// Version is the release of the whole product.
const Version = "1.1.0"
