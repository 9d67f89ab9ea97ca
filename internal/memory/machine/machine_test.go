package machine

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"
)

// eachFunction builds a program that does nothing, and visits the code of its runtime.
func eachFunction(t *testing.T, goarch string, visit func(name string, code []byte, entry uint64)) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("go", "build", "-o", "program", "main.go")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS=linux", "GOARCH="+goarch, "CGO_ENABLED=0", "GOFLAGS=")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	file, err := elf.Open(filepath.Join(dir, "program"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text := file.Section(".text")
	code, _ := text.Data()
	symbols, _ := file.Symbols()
	symbols = slices.DeleteFunc(symbols, func(s elf.Symbol) bool {
		return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0 || !strings.HasPrefix(s.Name, "runtime.") || strings.HasSuffix(s.Name, ".abi0")
	})
	if len(symbols) < 500 {
		t.Fatalf("found %d functions", len(symbols))
	}
	for _, s := range symbols {
		visit(s.Name, code[s.Value-text.Addr:][:s.Size], s.Value)
	}
}

func TestTargetsAndJumpsAgreeWithDecode(t *testing.T) {
	for goarch, arch := range Archs {
		eachFunction(t, goarch, func(name string, code []byte, entry uint64) {
			ops := arch.Decode(code, entry)
			if ops == nil {
				t.Errorf("%s: %s was not decoded", goarch, name)
			}
			targets := slices.Collect(arch.Targets(code, entry))
			for _, o := range ops {
				switch {
				case o.Kind == Call && o.B == Zero && o.Constant%16 == 0 && !slices.Contains(targets, o.Constant) && code[o.PC-entry] != 0xeb:
					t.Errorf("%s: %s calls %#x, which is not among its Targets", goarch, name, o.Constant)
				case (o.Kind == JumpIfZero || o.Kind == JumpIfNotZero) && o.Constant-entry >= uint64(len(code)):
					t.Errorf("%s: %s branches out of itself at %#x", goarch, name, o.PC)
				}
			}
		})
	}
}

// A register whose change is missed would keep an address that it no longer has.
func TestARM64WritesWhatTheDisassemblerSays(t *testing.T) {
	readsFirst := regexp.MustCompile(`^(ST|CB|TB|CM|CCM|TST|BL|BR|RET)`)
	eachFunction(t, "arm64", func(name string, code []byte, _ uint64) {
		for word := range slices.Chunk(code, armSize) {
			inst, err := arm64asm.Decode(word)
			first, _ := inst.Args[0].(arm64asm.Reg)
			if err != nil || inst.Args[0] != first || first > arm64asm.X30 || first == arm64asm.WZR || readsFirst.MatchString(inst.Op.String()) {
				continue
			}
			if r := Register(first % 32); !slices.ContainsFunc(ARM64.Decode(word, 0), func(o Op) bool { return o.Dst == r }) {
				t.Errorf("%s: %v does not write its first operand", name, inst)
			}
		}
	})
}

func TestARM64Bitmasks(t *testing.T) {
	for word, want := range map[uint32]uint64{
		0x92400800: 7, 0x927cec00: ^uint64(15), 0x92401c00: 0xff, 0x9200f000: 0x5555555555555555, 0x927f0000: 2,
	} {
		if got := (arm{word: word}).bitmask(); got != want {
			t.Errorf("%#x has the mask %#x, want %#x", word, got, want)
		}
	}
}
