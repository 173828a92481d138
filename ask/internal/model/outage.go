package model

import (
	"slices"
	"strings"
)

// outages lists the failures in which the service, or the edge network in front of
// it, said that it cannot serve: for each code, the HTTP statuses that say so. A code
// alone is not enough, since SERVICE_ERROR is also a refused request or an untrusted
// certificate.
//
// Whatever is not listed is no outage. That includes silence and a broken stream,
// which a wrong proxy can cause on every run.
var outages = map[string][]int{
	CodeRateLimited:  {429},
	CodeServiceError: {500, 502, 503, 504, 520, 521, 522, 523, 524, 529},
	CodeNotTheAPI:    {502, 503, 504, 520, 521, 522, 523, 524}, // an error page
}

// IsOutage reports whether the service was down or rate-limited. It is false once
// Grok has begun to answer, since the unread text may hold a finding.
func (e *Error) IsOutage() bool {
	return (e.NoAnswer || slices.Contains(outages[e.Code], e.HTTPStatus)) && strings.TrimSpace(e.Partial) == ""
}
