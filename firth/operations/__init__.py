"""Operations that publish, derive, copy or delete versions."""
