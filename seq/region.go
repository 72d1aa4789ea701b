package seq

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Region is a range of positions in a VCF, or of columns in an alignment. The
// zero value is everything.
type Region struct {
	Contig     string // may be "" if a VCF has records on one contig only
	Start, End int    // from 1, both included; 0 leaves that side open
}

var regionRange = regexp.MustCompile(`^\s*([\d,]*)\s*-\s*([\d,]*)\s*$`)

// ParseRegion reads "MT:576-16024", "MT", "576-16024" or "MT:576-". Numbers may
// hold commas. The empty string is the zero Region.
func ParseRegion(text string) (Region, error) {
	text = strings.TrimSpace(text)
	colon := strings.LastIndexByte(text, ':')
	bounds := regionRange.FindStringSubmatch(text[colon+1:])
	if bounds == nil && colon < 0 {
		return Region{Contig: text}, nil
	}
	malformed := fmt.Errorf("seq: cannot read the region %q: want CONTIG, START-END or CONTIG:START-END, counted from 1", text)
	if bounds == nil {
		return Region{}, malformed
	}
	r := Region{Contig: strings.TrimSpace(text[:max(colon, 0)])}
	for i, bound := range []*int{&r.Start, &r.End} {
		if digits := bounds[i+1]; digits != "" {
			var err error
			if *bound, err = strconv.Atoi(strings.ReplaceAll(digits, ",", "")); err != nil || *bound == 0 {
				return Region{}, malformed
			}
		}
	}
	return r, r.validate()
}

func (r Region) validate() error {
	if r.Start < 0 || r.End < 0 || r.End > 0 && r.End < r.Start {
		return fmt.Errorf("seq: the region from %d to %d is empty or negative", r.Start, r.End)
	}
	return nil
}

// String returns the form that [ParseRegion] reads.
func (r Region) String() string {
	if r.Start == 0 && r.End == 0 {
		return r.Contig
	}
	text := strconv.Itoa(max(r.Start, 1)) + "-"
	if r.End != 0 {
		text += strconv.Itoa(r.End)
	}
	if r.Contig != "" {
		text = r.Contig + ":" + text
	}
	return text
}

func (r Region) holds(position int) bool {
	return position >= r.Start && (r.End == 0 || position <= r.End)
}

// size returns the number of positions on a contig of the given length. Both
// are 0 if they are not known.
func (r Region) size(length int) int {
	if length == 0 || r.End > 0 && r.End < length {
		length = r.End
	}
	return max(length-max(r.Start, 1)+1, 0)
}
