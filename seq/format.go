package seq

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Format names a file format. The zero value asks a reader to recognize it.
type Format string

// The formats of sequences and alignments.
const (
	FASTA     Format = "fasta"
	A2M       Format = "a2m" // FASTA whose lower case marks inserts, padded with dots
	A3M       Format = "a3m" // A2M without the padding; readers take the two as one
	Stockholm Format = "stockholm"
	Clustal   Format = "clustal"
	NEXUS     Format = "nexus"
	PHYLIP    Format = "phylip" // in whichever layout fits the header

	// These settle the rare PHYLIP file that fits its header in both layouts.
	PHYLIPSequential  Format = "phylip-sequential"
	PHYLIPInterleaved Format = "phylip-interleaved"
)

// The formats that hold variable sites only, for [ReadVariants] and [ScanVariants].
const (
	VCF Format = "vcf"
	MS  Format = "ms" // the output of Hudson's ms, and of programs that copy it
)

var formats = []Format{FASTA, A2M, A3M, Stockholm, Clustal, NEXUS, PHYLIP, PHYLIPSequential, PHYLIPInterleaved, VCF, MS}

func (f Format) sitesOnly() bool { return f == VCF || f == MS }

// ParseFormat returns the format with the given name, in any case. The empty
// string gives the zero Format.
func ParseFormat(name string) (Format, error) {
	f := Format(strings.ToLower(name))
	if f != "" && !slices.Contains(formats, f) {
		return "", fmt.Errorf("seq: %w %q: want one of %v", ErrFormat, name, formats)
	}
	return f, nil
}

var byExtension = map[string]Format{
	".fa": FASTA, ".fas": FASTA, ".fasta": FASTA, ".faa": FASTA, ".fna": FASTA, ".ffn": FASTA,
	".fsa": FASTA, ".fst": FASTA, ".afa": FASTA, ".mfa": FASTA,
	".a2m": A2M, ".a3m": A3M,
	".sto": Stockholm, ".sth": Stockholm, ".stk": Stockholm, ".stockholm": Stockholm,
	".aln": Clustal, ".clw": Clustal, ".clustal": Clustal,
	".nex": NEXUS, ".nxs": NEXUS, ".nexus": NEXUS,
	".phy": PHYLIP, ".phylip": PHYLIP,
	".vcf": VCF, ".ms": MS,
}

// splitFileName turns "data/PF00001.a3m.gz" into "PF00001" and A3M. An unknown
// extension, which may be a version or a part of the name, stays on the stem.
func splitFileName(path string) (stem string, hint Format) {
	if path == "" {
		return "", ""
	}
	stem = filepath.Base(path)
	if ext := filepath.Ext(stem); strings.EqualFold(ext, ".gz") || strings.EqualFold(ext, ".bgz") {
		stem = strings.TrimSuffix(stem, ext)
	}
	ext := filepath.Ext(stem)
	if hint = byExtension[strings.ToLower(ext)]; hint != "" {
		stem = strings.TrimSuffix(stem, ext)
	}
	return stem, hint
}

var (
	stockholmBanner = regexp.MustCompile(`(?i)^\s*#\s*STOCKHOLM`)
	clustalBanner   = regexp.MustCompile(`(?i)^\s*(CLUSTAL|MUSCLE \(|Kalign \(|.{0,60}multiple sequence alignment)`)
	nexusBanner     = regexp.MustCompile(`(?i)^\s*#NEXUS`)
	fastaStart      = regexp.MustCompile(`^\s*[>;]`)
	vcfStart        = regexp.MustCompile(`^\s*(##fileformat=VCF|#CHROM\s)`)
	msCommand       = regexp.MustCompile(`^\D.*\s\d+\s+\d+\s+-[A-Za-z-]`)
	phylipStart     = regexp.MustCompile(`^\s*\d+(\s*$|\s+\d+(\s|$))`)
)

// recognize returns the format of a file from its first line that is not blank,
// or "". Only the file's name tells A2M from FASTA with masked repeats.
func recognize(line []byte, hint Format) Format {
	line = line[:min(len(line), 1024)]
	switch {
	case stockholmBanner.Match(line):
		return Stockholm
	case nexusBanner.Match(line):
		return NEXUS
	case vcfStart.Match(line):
		return VCF
	case (hint == A2M || hint == A3M) && (line[0] == '#' || fastaStart.Match(line)):
		return hint
	case fastaStart.Match(line):
		return FASTA
	case clustalBanner.Match(line):
		return Clustal
	case phylipStart.Match(line):
		return PHYLIP
	case msCommand.Match(line):
		return MS
	}
	return ""
}
