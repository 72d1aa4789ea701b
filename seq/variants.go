package seq

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// NoCall is the call of a sample whose state at a site is missing, ambiguous or
// a gap.
const NoCall = 'N'

// Variants holds the sites at which haploid samples may differ. It is the form
// that alignments, VCF files and the output of ms have in common.
//
// Sites with missing calls or with any number of alleles are all kept. Which of
// them a model can use is for the model to say.
type Variants struct {
	Name    string
	Format  Format // of the file; "" if there was none
	Samples []string
	Sites   []Site // in file order

	// Length is the number of sites surveyed, constant ones included: the columns
	// of an alignment or the length of a VCF's contigs, within the chosen region.
	// It is 0 where the input does not tell, as for ms, a 0/1 alignment, or one in
	// which every column varies.
	Length int

	// Polarized says that '0' is the ancestral state. Only ms promises that: a
	// VCF's REF need not be ancestral.
	Polarized bool

	Skipped Skipped
	Notes   []string // what a report should say about how the input was read
}

// Skipped counts the columns or records that are not among the sites.
type Skipped struct {
	Constant    int // columns with the same known state in every sample
	Insert      int // columns that the alignment marks as not aligned
	NotSNP      int // VCF records with an allele that is not a single base
	Filtered    int // VCF records whose FILTER is neither PASS nor "."
	OutOfRegion int
}

// A Site is the state of every sample at one position.
type Site struct {
	Contig   string  // from a VCF
	Position int     // from 1: the POS of a VCF, an alignment's column, or the site's number in ms
	Location float64 // from the positions line of ms, where ties are separate sites
	Calls    []byte  // by sample: 'A', 'C', 'G' or 'T'; or '0' or '1'; or NoCall
}

const knownCalls = "01ACGT"

// Alleles returns the distinct known calls, in alphabetical order.
func (s Site) Alleles() string {
	var alleles []byte
	for _, call := range []byte(knownCalls) {
		if bytes.IndexByte(s.Calls, call) >= 0 {
			alleles = append(alleles, call)
		}
	}
	return string(alleles)
}

// Missing returns the number of samples with [NoCall].
func (s Site) Missing() int { return bytes.Count(s.Calls, []byte{NoCall}) }

// Validate checks that there are samples, that their names are distinct, and
// that each site has a valid call for each of them.
func (v Variants) Validate() error {
	if len(v.Samples) == 0 {
		return errors.New("seq: no samples")
	}
	if err := checkDistinct(v.Samples, "samples"); err != nil {
		return fmt.Errorf("seq: %w", err)
	}
	for _, site := range v.Sites {
		if len(site.Calls) != len(v.Samples) {
			return fmt.Errorf("seq: position %d has %d calls for %d samples", site.Position, len(site.Calls), len(v.Samples))
		}
		if rest := bytes.TrimLeft(site.Calls, knownCalls+string(NoCall)); len(rest) > 0 {
			return fmt.Errorf("seq: position %d: sample %s has the call %+q, which is not one of %s%c",
				site.Position, textio.Quote(v.Samples[len(site.Calls)-len(rest)]), rest[0], knownCalls, NoCall)
		}
	}
	return nil
}

// Select returns a copy of v with the named samples only, in the order given.
// Every site is kept, also where those samples agree.
func (v Variants) Select(samples []string) (Variants, error) {
	if err := v.Validate(); err != nil {
		return Variants{}, err
	}
	if samples == nil {
		samples = []string{} // none, not all
	}
	chosen, err := choose(v.Samples, samples)
	if err != nil {
		return Variants{}, fmt.Errorf("seq: %w", err)
	}
	v.Samples, v.Sites, v.Notes = slices.Clone(samples), slices.Clone(v.Sites), slices.Clone(v.Notes)
	for i := range v.Sites {
		v.Sites[i].Calls = pick(v.Sites[i].Calls, chosen)
	}
	return v, nil
}

// choose returns the index in all of each wanted name; nil wants all.
func choose(all, wanted []string) ([]int, error) {
	if err := checkDistinct(all, "samples"); err != nil {
		return nil, err
	}
	if wanted == nil {
		wanted = all
	} else if err := checkDistinct(wanted, "chosen samples"); err != nil {
		return nil, err
	}
	if len(wanted) == 0 {
		return nil, errors.New("no samples were chosen")
	}
	index := make(map[string]int, len(all))
	for i, name := range all {
		index[name] = i
	}
	var chosen []int
	var absent []string
	for _, name := range wanted {
		if i, ok := index[name]; ok {
			chosen = append(chosen, i)
		} else {
			absent = append(absent, name)
		}
	}
	if absent != nil {
		return nil, fmt.Errorf("chosen samples that are not in the data: %s", someNames(absent))
	}
	return chosen, nil
}

func pick[T any](items []T, chosen []int) []T {
	picked := make([]T, len(chosen))
	for i, j := range chosen {
		picked[i] = items[j]
	}
	return picked
}

// Alignment returns one row for each sample and one column for each site. v
// must be valid.
func (v Variants) Alignment() Alignment {
	a := Alignment{Name: v.Name, Rows: make([]Sequence, len(v.Samples))}
	letters := make([]byte, len(v.Sites))
	for i, name := range v.Samples {
		for j := range v.Sites {
			letters[j] = v.Sites[j].Calls[i]
		}
		a.Rows[i] = Sequence{Name: name, Letters: string(letters)}
	}
	return a
}

// noteSkipped puts the counts into words. Constant columns need no mention.
func (v *Variants) noteSkipped(unit string) {
	var parts []string
	for _, skip := range []struct {
		count int
		why   string
	}{
		{v.Skipped.OutOfRegion, "outside the region"},
		{v.Skipped.Insert, "marked as inserts"},
		{v.Skipped.NotSNP, "with an indel or another allele that is not a single base"},
		{v.Skipped.Filtered, "that failed a filter"},
	} {
		if skip.count > 0 {
			parts = append(parts, fmt.Sprint(skip.count, " ", skip.why))
		}
	}
	if parts != nil {
		v.Notes = append(v.Notes, unit+" skipped: "+strings.Join(parts, "; "))
	}
}
