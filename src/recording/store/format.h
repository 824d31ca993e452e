/* The numbers of a store's format. store.proto is their specification, and they are a promise. */
#pragma once

#define STORE_VERSION 1
#define STORE_MARKER "pxtop-store"
#define PIECE_MAGIC "PXTOPSTO"
#define PIECE_MAGIC_BYTES 8

#define FRAME_PREFIX_BYTES 12
#define FRAME_PART_LIMIT (64U << 20)
#define BLOCK_RECORDS_LIMIT (256U << 20)
#define WINDOW_LOG_LIMIT 23
#define FREE_EXPANSION_BYTES (16U << 20)
#define EXPANSION_LIMIT 500

enum piece_field {
	PIECE_VERSION = 1,
	PIECE_START = 2,
	PIECE_MONOTONIC = 3,
	PIECE_WALL = 4,
	PIECE_RECORDER = 5,
	PIECE_HOSTNAME = 6,
	PIECE_RELEASE = 7,
	PIECE_ARCHITECTURE = 8,
	PIECE_COMMAND_LINE = 9,
	PIECE_BOOT_ID = 10,
	PIECE_CPU_COUNT = 11,
	PIECE_VIEW = 12,
	PIECE_KEEP = 13,
	PIECE_MAX_BYTES = 14,
};

enum block_field {
	BLOCK_START = 1,
	BLOCK_END = 2,
	BLOCK_RECORDS_SIZE = 3,
	BLOCK_FINDING = 4,
};
