package ctmc

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/ramus-phylo/ramus/seq"
)

//go:embed matrices/profiles.txt
var profileText string

// Profiles returns one of the protein mixtures C10, C20, ..., C60 of Le, Gascuel
// and Lartillot (2008), with their weights. Each of its n classes has the
// exchangeabilities of m and frequencies of its own, and a mean rate of 1.
func Profiles(m *Model, n int) (*Mixture, error) {
	_, text, found := strings.Cut(profileText, fmt.Sprintf("# C%d\n", n))
	if !found {
		return nil, fmt.Errorf("ctmc: there is no profile mixture C%d; there are C10, C20, ..., C60", n)
	}
	if !m.alphabet.Equal(seq.Protein) {
		return nil, fmt.Errorf("ctmc: C%d is for proteins, not for %s", n, m.alphabet)
	}
	numbers, classes := strings.NewReader(text), make([]Class, n)
	for k := range classes {
		row := make([]float64, 1+m.size)
		for i := range row {
			if _, err := fmt.Fscan(numbers, &row[i]); err != nil {
				return nil, fmt.Errorf("ctmc: C%d: %w", n, err)
			}
		}
		profile, err := m.With(nil, row[1:])
		if err != nil {
			return nil, err
		}
		classes[k] = Class{Model: profile.Normalized(), Rate: 1, Weight: row[0]}
	}
	return NewMixture(classes...)
}
