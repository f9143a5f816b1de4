# Builds against an installed libweir: PKG_CONFIG_PATH=PREFIX/lib/pkgconfig make [STATIC=1]
CPPFLAGS += $(shell pkg-config --cflags weir)
ifdef STATIC
LDLIBS += $(subst -lweir,-l:libweir.a,$(shell pkg-config --static --libs weir))
else
LDLIBS += $(shell pkg-config --libs weir)
endif

all: pipeline router sketches
