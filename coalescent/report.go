package coalescent

import (
	"fmt"
	"strings"
)

// String says in words what was kept, and what was dropped and why.
func (s *Sites) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d sequences", len(s.Names))
	if len(s.Worst) > 0 {
		fmt.Fprintf(&text, " after dropping the %d worst", len(s.Worst))
	}
	if s.Rooted {
		text.WriteString(", rooted")
	} else {
		text.WriteString(", unrooted")
	}
	constant := s.Columns - len(s.Kept) - len(s.Masked) - len(s.Dropped)
	fmt.Fprintf(&text, "; of %d sites, %d kept, %d constant", s.Columns, len(s.Kept), constant)
	for _, reason := range []Reason{Conflicting, Incomplete, Multiallelic, ForeignRoot} {
		if count := s.Count(reason); count > 0 {
			fmt.Fprintf(&text, ", %d left out (%s)", count, reason)
		}
	}
	if s.unproved {
		text.WriteString("; the search for the most compatible sites ran out of budget, and kept the best set that it found")
	}
	return text.String()
}

// Warnings returns the signs, if any, that the model does not suit the data.
func (s *Sites) Warnings() []string {
	var warnings []string
	variable := len(s.Kept) + len(s.Masked)
	if 5*len(s.Masked) > variable {
		warnings = append(warnings, fmt.Sprintf("%.0f%% of the biallelic sites were masked, so repeated mutation or recombination is common. "+
			"Masking takes most from the old branches, which will come out too short; fewer sequences or a shorter region fit the model better",
			100*float64(len(s.Masked))/float64(variable)))
	}
	if !s.sparse && 2*variable > s.Complete {
		warnings = append(warnings, "most columns vary; if constant ones were removed, a rate per site needs the true length of the sequences")
	}
	return warnings
}
